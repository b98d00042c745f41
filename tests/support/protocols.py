from council.rules.entry_points import is_built_in, protocol_entry_points
from council.rules.protocols import load

BUILT_IN = [load(name) for name, entry in protocol_entry_points().items() if is_built_in(entry)]
CONTRACTS = {contract.name: contract for each in BUILT_IN for contract in each.contracts}
