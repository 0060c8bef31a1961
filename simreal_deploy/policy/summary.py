"""A policy's layout, in words."""

import textwrap

from simreal_deploy.policy.policy import Policy


def summary(policy: Policy) -> str:
    contract = policy.contract
    lines = [f"{contract.source or policy.bundle.path}, {contract.rate:g} Hz"]
    for title, joints in (("joints", contract.joints), ("held", contract.held_joints)):
        names = ", ".join(joint.name for joint in joints)
        lines += textwrap.wrap(names, 100, initial_indent=f"{title}: ", subsequent_indent="  ")
    for name, observation in policy.observations.items():
        history = observation.spec.history
        layout = f"history {history.layout}, {history.order}, filled with {history.fill}"
        stacked = observation.size > sum(map(len, observation.term_columns))
        lines.append(
            f"input {name}: {observation.size} values" + (f"; {layout}" if stacked else "")
        )
        for place, term in enumerate(observation.spec.terms):
            where = [at for at, column in enumerate(observation.columns) if column.term == place]
            width = len(observation.term_columns[place])
            size = f"{width} x {len(where) // width}" if len(where) > width else str(width)
            settings = term.model_dump(exclude_defaults=True, exclude={"term", "history"})
            details = ", ".join(f"{key} {_brief(value)}" for key, value in settings.items())
            lines.append(f"  {where[0]:>4}  {term.term:<20} {size:<8} {details}".rstrip())
    for stage in policy.stages:
        for name, stack in stage.images.items():
            ages = ", ".join(map(str, stack.spec.ages))
            source = f"image {stack.spec.image}, {ages} ticks old"
            lines.append(f"input {stage.prefix}{name}: {stack.shape} of {source}")
    for name, image in contract.images.items():
        camera = image.camera
        lines.append(f"image {name}: {camera.kind}, {camera.width} x {camera.height}")
        for step in image.steps:
            settings = step.model_dump(exclude_defaults=True, exclude={"step"})
            details = ", ".join(f"{key} {_brief(value)}" for key, value in settings.items())
            lines.append(f"        {step.step:<29} {details}".rstrip())
    for group in contract.action.groups:
        count = len(group.joints or contract.joints)
        how = f"scale {_brief(group.scale or 1)}"
        if group.ik:
            goal = f"{'a relative' if group.ik.relative else 'an absolute'} {group.ik.goal}"
            how = f"from {goal} of {group.ik.body or group.ik.site}, {how}"
        elif group.type == "binary":
            how = f"open {_brief(group.open)}, close {_brief(group.close)}"
        lines.append(f"action: {count} {group.type} targets, {how}")
    for name, each in contract.objects.items():
        lines.append(f"object {name}: {each.shape}, {' x '.join(map(_brief, each.size or ()))} m")
    if contract.root:
        lines.append(f"base: {contract.root}")
    for name, encoder in contract.encoders.items():
        lines.append(f"encoder {name}: {encoder.network.file}")
    if residual := contract.residual:
        lines.append(f"residual: {residual.network.file} adds at most {_brief(residual.limit)}")
    if chunk := contract.action.chunk:
        lines.append(f"chunks: {_brief(chunk.model_dump(exclude_defaults=True))}")
    if contract.motion and policy.motion:
        source = contract.motion.file or "the network"
        seconds = policy.motion.ticks * policy.period
        lines.append(f"motion: {seconds:.2f} s from {source}, then {contract.motion.at_end}")
    if contract.network.state:
        lines.append(f"recurrent state: {', '.join(contract.network.state)}")
    return "\n".join(lines)


def _brief(value: object) -> str:
    if isinstance(value, list | dict) and len(value) > 4:
        return f"({len(value)} entries)"
    if isinstance(value, dict):
        return "(" + ", ".join(f"{key} {_brief(item)}" for key, item in value.items()) + ")"
    return f"{value:g}" if isinstance(value, float) else str(value)
