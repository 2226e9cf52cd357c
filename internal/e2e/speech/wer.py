"""Reads a JSON list of [said, heard] pairs, and prints jiwer's word error rate of them all."""

import json
import sys

import jiwer


def main() -> None:
    pairs: list[list[str]] = json.load(sys.stdin)
    print(jiwer.wer([said for said, _ in pairs], [heard for _, heard in pairs]))


if __name__ == "__main__":
    main()
