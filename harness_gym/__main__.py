"""`python -m harness_gym` is the `harness-gym` command."""

from harness_gym.cli import main

if __name__ == "__main__":
    main()
