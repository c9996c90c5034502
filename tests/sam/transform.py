"""Prints, as JSON, the template that CloudFormation gets from SAM's transform."""

import json
import sys
from importlib import import_module
from pathlib import Path


def main() -> None:
    # These are installed with SAM, where the type checker does not look.
    parse = import_module("samtranslator.yaml_helper").yaml_parse
    parser = import_module("samtranslator.parser.parser").Parser()
    translator = import_module("samtranslator.translator.translator").Translator({}, parser)

    # "sam deploy" uploads each function, and names it by its place in S3.
    source = Path(sys.argv[1]).read_text().replace("CodeUri: ", "CodeUri: s3://code/")
    json.dump(translator.translate(parse(source), {}), sys.stdout)


if __name__ == "__main__":
    main()
