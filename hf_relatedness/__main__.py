"""`python -m hf_relatedness`, which is also what `accelerate launch --module hf_relatedness` runs."""

from hf_relatedness.cli import main

raise SystemExit(main())
