"""Direction-evaluator networks as data: their file, their module rules and their diagram."""
