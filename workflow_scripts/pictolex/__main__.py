"""`python -m pictolex`."""

from pictolex.cli import main

raise SystemExit(main())
