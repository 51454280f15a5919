"""The harness: data, networks, training, evaluation, launching and reporting."""
