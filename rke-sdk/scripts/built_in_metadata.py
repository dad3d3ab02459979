#!/usr/bin/env python3
"""built_in_metadata.py DATA.JSON > src/metadata/built_in.json: generates the table of versions, images and flags.

Each entry contains only the differences from the previous entry; null removes a key.
"""
import json
import re
import sys

OLDEST_MINOR = 13
Table = dict[str, str]


def parse_version(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]


def list_supported_versions(versions: dict[str, object]) -> list[str]:
    return sorted((version for version in versions if parse_version(version)[1] >= OLDEST_MINOR), key=parse_version)


def compute_deltas(tables: dict[str, Table]) -> list[object]:
    entries: list[object] = []
    previous: Table = {}
    for version, table in tables.items():
        changed = {key: table.get(key) for key in sorted(table | previous) if table.get(key) != previous.get(key)}
        entries.append([version, changed])
        previous = table
    return entries


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        data = json.load(file)
    images, flags, docker = (data[f"K8sVersion{key}"] for key in ("RKESystemImages", "ServiceOptions", "DockerInfo"))
    newest = {parse_version(version)[1]: version for version in list_supported_versions(images)}
    flat_flags = {
        version: {f"{service} {flag}": value for service, table in flags[version].items() for flag, value in (table or {}).items()}
        for version in list_supported_versions(flags)
    }
    sections = {
        "images": compute_deltas({version: images[version] for version in newest.values()}),
        "flags": compute_deltas(flat_flags),
        "docker": [[minor, docker[minor]] for minor in list_supported_versions(docker)],
    }
    print(f'{{"default": {json.dumps(data["RKEDefaultK8sVersions"]["default"])}', end="")
    for name, entries in sections.items():
        print(f',\n"{name}": [', ",\n".join(map(json.dumps, entries)), "]", sep="\n", end="")
    print("}")


main()
