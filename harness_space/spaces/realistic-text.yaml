# `realistic` for models and trainers with no native tool calls: every harness takes calls as text.
format: 1
extends: realistic
components:
  P:
    P0: null
