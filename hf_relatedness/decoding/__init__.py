"""The steering: a plan for each request, and the rules that apply it to each step's scores, on any engine."""
