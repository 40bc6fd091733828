"""The Gymnasium adapters."""
