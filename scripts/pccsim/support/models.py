"""Makes pydantic models at run time."""

from typing import Any, cast

from pydantic import BaseModel, create_model

import pccsim

DESCRIBED = not pccsim.only_simulating
"""Whether fields get their docstrings as descriptions. Finding those takes a tenth of a second."""


def extended(name: str, bases: tuple[type[BaseModel], ...], module: str, **fields: Any) -> Any:
    """A subclass with more fields.

    pydantic would search for its source to find their docstrings, which doubles our start-up time.
    """
    made = create_model(
        name,
        __base__=bases,
        __module__=module,
        __cls_kwargs__={"use_attribute_docstrings": False},
        **fields,
    )
    cast(type[BaseModel], made).model_config["use_attribute_docstrings"] = DESCRIBED
    return made
