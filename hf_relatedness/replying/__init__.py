"""A conversation to a plan, the plan to a runtime, and its tokens to a reply."""
