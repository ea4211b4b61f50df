"""`python -m monai_retina` is the same as `monai-retina`."""

import sys

from monai_retina.cli import main

if __name__ == "__main__":
    sys.exit(main())
