"""Commands that take too long for the tests: `benchmarks`, `benchmarks.soak` and `benchmarks.kafka_soak`."""
