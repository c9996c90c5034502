"""Print a template's resources as SAM resolves them for `sam local`, in JSON.

Usage: .tools/sam/bin/python resolve.py TEMPLATE

Globals, parameters and conditions are applied. A reference to a resource reads as
its logical id, or an ARN that ends in it, and the stack's name reads as {stack}.
"""

import json
import sys

from samcli.lib.providers.sam_stack_provider import SamLocalStackProvider

stacks, _ = SamLocalStackProvider.get_stacks(sys.argv[1], global_parameter_overrides={"AWS::StackName": "{stack}"})
json.dump(stacks[0].resources, sys.stdout, default=str)
