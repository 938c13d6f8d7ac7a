"""What a catalog may cost. Airflow's own wheel is about 13 MB and holds 1,200 files."""

from ..errors import Refused
from ..model import Problem

MAX_DOWNLOAD_BYTES = 200_000_000
MAX_UNPACKED_BYTES = 1_000_000_000
MAX_MODULE_BYTES = 5_000_000
MAX_FILES = 50_000
SILENCE_SECONDS = 10
INDEX_SILENCE_SECONDS = 30  # a mirror may have to fetch the wheel before it answers
DOWNLOAD_SECONDS = 600


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"


def unusable(cause: str, fix: str) -> Refused:
    return Refused(Problem("catalog", cause, fix))
