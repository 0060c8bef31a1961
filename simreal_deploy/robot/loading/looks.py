"""Removes a model's references to textures, skins and materials that are not there."""

from pathlib import Path

import mujoco

from simreal_deploy.robot.loading.notes import Notes
from simreal_deploy.robot.loading.packages import is_file


def repair(spec: mujoco.MjSpec, folder: Path, notes: Notes) -> None:
    for texture in spec.textures:
        files = [file for file in (texture.file, *texture.cubefiles) if file]
        if not all(is_file(folder / spec.texturedir / file) for file in files):
            notes.add("missing textures are left out", texture.name or files[0])
            spec.delete(texture)
    for skin in spec.skins:
        if skin.file and not is_file(folder / spec.meshdir / skin.file):
            notes.add("missing skins are left out", skin.file)
            spec.delete(skin)
    textures = {"", *(texture.name for texture in spec.textures)}
    for material in spec.materials:
        for role, name in enumerate(list(material.textures)):
            if name not in textures:
                material.textures[role] = ""
                notes.add("missing textures are left out", name)
    materials = {"", *(material.name for material in spec.materials)}
    for part in (*spec.geoms, *spec.sites, *spec.tendons):
        if part.material not in materials:
            notes.add("missing materials are grey", part.material)
            part.material = ""
