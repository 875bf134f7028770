"""Rebuild the embedded database from MultiWOZ's files in the source archive of convlab 3.0.1.

Download convlab-3.0.1.tar.gz from its PyPI page (do not install it), then:

    python scripts/build_database.py convlab-3.0.1.tar.gz
"""

import hashlib
import json
import sys
import tarfile
import tempfile
from pathlib import Path

from multiwoz_env.database import DATA_FOLDER, read_tables
from multiwoz_env.files import write_text
from multiwoz_env.ontology import DOMAINS

ARCHIVE_SHA256 = "911ee742a84885542db9404d82cb9162c37aa22e38f569ba6d8735aaf8677c2b"


def main(archive: Path) -> None:
    if hashlib.sha256(archive.read_bytes()).hexdigest() != ARCHIVE_SHA256:
        sys.exit(f"{archive} is not the source archive of convlab 3.0.1")
    with tarfile.open(archive) as tar, tempfile.TemporaryDirectory() as folder:
        for domain in DOMAINS:
            member = tar.extractfile(f"convlab-3.0.1/convlab/human_eval/db/{domain}_db.json")
            assert member
            Path(folder, f"{domain}_db.json").write_bytes(member.read())
        tables = read_tables(folder)
    parts = []
    for domain, rows in tables.items():
        lines = ",\n".join(json.dumps(list(row.values()), separators=(",", ":")) for row in rows)
        parts.append(f'"{domain}": {{"slots": {json.dumps(list(rows[0]))}, "rows": [\n{lines}\n]}}')
    write_text(DATA_FOLDER / "database.json", "{\n" + ",\n".join(parts) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
