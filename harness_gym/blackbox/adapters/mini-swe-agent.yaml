format: 1
name: mini-swe-agent
version: "2.4.6"
install: pipx install mini-swe-agent=={{ version }}
program: mini
version_arguments: [--help]
arguments:
  - --yolo
  - --exit-immediately
  - --model=openai/{{ model }}
  - --config=mini.yaml
  - --config=model.model_kwargs.api_base={{ url }}/v1
  - --output={{ home }}/trajectory.json
  - --task={{ task }}
environment:
  OPENAI_API_KEY: "{{ key }}"
  MSWEA_CONFIGURED: "true"
  MSWEA_COST_TRACKING: ignore_errors
  LITELLM_LOCAL_MODEL_COST_MAP: "True"
