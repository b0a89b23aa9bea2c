"""From a speaker's lines to a model that talks that way (Akama et al.)."""
