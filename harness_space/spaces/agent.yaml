# `paper` for an agent that has a loop of its own, and so keeps its context and its workflow.
# The rules inside each system prompt are the paragraphs of the agent's own.
format: 1
extends: paper
defaults:
  prompt: {rules: null}
components:
  S: {S0: {title: as the agent wrote it}}
  T: {T0: {title: as the agent named them}}
  C: null
  W: null
