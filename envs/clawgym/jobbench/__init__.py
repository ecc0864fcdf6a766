"""JobBench (Job-Bench/job-bench-eval) as a source of workspace tasks."""
