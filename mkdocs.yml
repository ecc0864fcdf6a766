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
  - Measure a model:
      - evaluation.md
      - report.md
      - own-agent.md
      - ablation.md
      - costs.md
      - models.md
      - blackbox.md
  - Train a model:
      - training.md
      - training-memory.md
      - experiments.md
      - other-trainers.md
      - schedule.md
      - rollouts.md
      - serving.md
      - miniature.md
  - Envs and harnesses:
      - environment.md
      - harnesses.md
      - randomized.md
      - spaces.md
      - designs.md
      - sandbox.md
  - Tasks:
      - clawgym.md
      - harbor.md
      - alfworld.md
      - bfcl.md
      - small-families.md
      - task-sets.md
      - families.md
  - Learn the harness:
      - tuning.md
      - levers.md
      - mdp.md
      - bpe.md
  - Reference:
      - public-surface.md
      - commands.md
      # scripts/site_pages.py fills this in.
      - Python: []
  - Project:
      - benchmarks.md
      - parity.md
      - architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
