- name: harness_gym
  _target_: harness_gym.training.verl.agent_loop.HarnessAgentLoop
