# `evoharness` for HarnessBPE-ClawGym-v0: commands keep their case, and the policy says when it is done.
format: 1
extends: evoharness
defaults:
  prompt:
    rules:
      - An action is a bash command. When the task is done, take the action finish [a short report].
  protocol:
    lower_case: false
    answer_verb: finish
