site_name: harness-gym
# So that site/index.html also works from the disk.
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
hooks: [scripts/site_pages.py]
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md, examples]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey}

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: google
            preload_modules: [harness_space]
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
            show_signature_annotations: true
            filters: ["!^_", "!^model_"]
            merge_init_into_class: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_labels: false
            separate_signature: true
            members_order: source

nav:
  - Home: index.md
  - Tutorials:
      - tutorials/diagnose.md
      - tutorials/ablate.md
      - tutorials/train.md
      - examples/README.md
  - Concepts: concepts.md
  - Guides:
      - evaluation.md
      - models.md
      - own-agent.md
      - ablation.md
      - training.md
      - experiments.md
      - other-trainers.md
      - rollouts.md
  - Harnesses:
      - harnesses.md
      - spaces.md
  - Tasks:
      - environment.md
      - tasks.md
      - families.md
      - sandbox.md
  - Learn the harness:
      - levers.md
      - mdp.md
      - bpe.md
  - Reference:
      - formats.md
      - commands.md
      - reference/space.md
      - reference/recipe.md
      - reference/limits.md
      # scripts/site_pages.py fills this in.
      - Python: []
  - Project:
      - evidence.md
      - architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
