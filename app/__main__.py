"""`python -m bandrig`."""

from bandrig.cli.main import main

raise SystemExit(main())
