"""Drive a pipeline live: sample on a schedule, publish the results, keep what was learned."""
