from pathlib import Path

ROOT = Path(__file__).parents[2]
# Public data sets, if they are beside the checkout.
DATA = ROOT.parent / "shared" / "data"
