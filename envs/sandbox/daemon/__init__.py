"""The daemon: a small process that starts, watches and ends sandboxed programs.

A trainer is large and has threads, so it cannot fork cheaply or safely; the daemon can. It also
outlives a trainer that is killed, and tidies up after it. It runs under `python -I -S`, so this
package uses the standard library and relative imports only, and few of those, to start quickly.

    trainer -> daemon (server, watchdog) -> a supervisor for each live jail -> the confined program
"""
