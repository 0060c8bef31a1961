<!-- What all G1s share: options, classes of shapes, and the floor.
     Its trunk and limbs touch the floor, and the legs each other. Nothing else collides. -->
<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.002" integrator="implicitfast" cone="pyramidal"/>

  <default>
    <joint axis="0 1 0" armature="0.0036" damping="0.05" frictionloss="0.1"/>
    <geom type="capsule" mass="0" contype="0" conaffinity="0" condim="3" friction="0.8" rgba="0.75 0.77 0.8 1"/>
    <default class="motor">
      <geom rgba="0.25 0.26 0.29 1"/>
    </default>
    <default class="solid">
      <geom contype="1"/>
      <default class="dark">
        <geom rgba="0.15 0.15 0.17 1"/>
      </default>
    </default>
    <default class="left_leg">
      <geom contype="3"/>
    </default>
    <default class="right_leg">
      <geom contype="1" conaffinity="2"/>
    </default>
  </default>

  <asset>
    <texture name="tiles" type="2d" builtin="checker" width="64" height="64" rgb1="0.42 0.47 0.42" rgb2="0.52 0.57 0.52"/>
    <material name="tiles" texture="tiles" texrepeat="2 2" texuniform="true"/>
  </asset>

  <worldbody>
    <light directional="true" pos="0 0 3" dir="0.2 0.3 -1"/>
    <geom name="floor" type="plane" size="0 0 1" conaffinity="1" material="tiles" rgba="1 1 1 1"/>
  </worldbody>
</mujoco>
