"""PinchBench (pinchbench/skill, MIT) as a source of workspace tasks."""
