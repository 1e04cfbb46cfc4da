import sys

from agentkernel.cli import main

sys.exit(main())
