"""Sandboxes in containers, through the `docker` or `podman` command.

Nothing here uses a file or a process of this machine, so it works wherever the command does.

    your process -> `run` -> the container's first process, a bash that only we talk to
                 -> `exec` -> the policy's shell, its file tools, or a checker
"""
