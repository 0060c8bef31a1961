"""Tiny URDF files, put together from parts."""

BOX = '<box size="0.1 0.1 0.1"/>'
INERTIAL = (
    '<inertial><mass value="1"/>'
    '<inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>'
)
LIMIT = '<limit lower="-1" upper="1" effort="5" velocity="3"/>'


def link(name, shape=BOX, extra=""):
    collision = f"<collision><geometry>{shape}</geometry></collision>"
    return f'<link name="{name}">{INERTIAL}{collision}{extra}</link>'


def joint(name, parent, child, kind="revolute", inside=LIMIT, drop=0.2):
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="0 0 {-drop}"/><axis xyz="0 1 0"/>{inside}</joint>'
    )


def leg(*more, shape=BOX, limit=LIMIT):
    """A base, and 0.2 m below it a thigh on the joint hip."""
    parts = [link("base", shape), link("thigh"), joint("hip", "base", "thigh", inside=limit), *more]
    return f'<?xml version="1.0"?>\n<robot name="leg">{"".join(parts)}</robot>'


def mesh(address):
    return f'<mesh filename="{address}"/>'


def write_mesh(path, size=0.1):
    """A tetrahedron, as OBJ."""
    path.parent.mkdir(parents=True, exist_ok=True)
    corners = f"v 0 0 0\nv {size} 0 0\nv 0 {size} 0\nv 0 0 {size}\n"
    path.write_text(corners + "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
    return path


def collada(unit):
    """A tetrahedron with edges of 100 units along x, y and z, moved by 100 along x."""
    return f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
  <asset><unit meter="{unit}"/><up_axis>Y_UP</up_axis></asset>
  <library_geometries><geometry id="part"><mesh>
    <source id="points">
      <float_array id="numbers" count="12">0 0 0 100 0 0 0 100 0 0 0 100</float_array>
      <technique_common><accessor source="#numbers" count="4" stride="3">
        <param name="X" type="float"/><param name="Y" type="float"/><param name="Z" type="float"/>
      </accessor></technique_common>
    </source>
    <vertices id="corners"><input semantic="POSITION" source="#points"/></vertices>
    <triangles count="4">
      <input semantic="VERTEX" source="#corners" offset="0"/><p>0 2 1 0 1 3 0 3 2 1 2 3</p>
    </triangles>
  </mesh></geometry></library_geometries>
  <library_visual_scenes><visual_scene id="all">
    <node><translate>100 0 0</translate><instance_geometry url="#part"/></node>
  </visual_scene></library_visual_scenes>
  <scene><instance_visual_scene url="#all"/></scene>
</COLLADA>"""
