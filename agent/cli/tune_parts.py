"""The options of `tune` into its training, validation and test parts."""

from agent.cli.history_inputs import Inputs
from agent.errors import UserError
from agent.offline.tune.splitting import Part, Parts, split


def read_parts(inputs: Inputs) -> Parts:
    """Beside one of --train and --validation, INPUT is the other."""
    arguments = inputs.arguments
    given = [arguments.input, arguments.train, arguments.validation]
    is_split = arguments.input and not (arguments.train or arguments.validation or arguments.test)
    if not is_split and sum(map(bool, given)) != 2:
        raise UserError("give INPUT to be split, or the parts: --train F --validation F [--test F]")
    history = inputs.history() if arguments.input else None
    whole = [Part(history, inputs.truth(history))] if history else []
    if is_split:
        return split(whole[0], arguments.seed)
    training = inputs.part(arguments.train, labelled=False) if arguments.train else whole[0]
    validation = inputs.part(arguments.validation) if arguments.validation else whole[0]
    test = inputs.part(arguments.test) if arguments.test else None
    if test and validation.history.label and not (test.history.label or arguments.labels):
        raise UserError(f"{test.history.source}: there are no labels")
    if len({part.history.timed for part in (training, validation, test) if part}) > 1:
        raise UserError("only some of the parts have a time column")
    return Parts(training, validation, test)
