<!-- A Unitree G1 with 29 joints in primitives, from the published dimensions and masses of revision 1.0. 33.3 kg. -->
<mujoco model="g1">
  <include file="g1_parts/scene.xml"/>

  <default>
    <default class="mass">
      <geom type="box" group="5" rgba="0 0 0 0"/>
      <default class="hip_yaw_mass"><geom mass="1.702"/></default>
      <default class="knee_mass"><geom mass="1.932"/></default>
      <default class="shoulder_yaw_mass"><geom mass="0.734"/></default>
      <default class="elbow_mass"><geom mass="0.6"/></default>
      <default class="wrist_pitch_mass"><geom mass="0.484"/></default>
    </default>
    <default class="hip_pitch_motor"><motor ctrlrange="-88 88"/></default>
    <default class="knee_motor"><motor ctrlrange="-139 139"/></default>
    <default class="yaw_motor"><motor ctrlrange="-88 88"/></default>
    <default class="ankle_motor"><motor ctrlrange="-35 35"/></default>
    <default class="waist_motor"><motor ctrlrange="-35 35"/></default>
    <default class="arm_motor"><motor ctrlrange="-25 25"/></default>
    <default class="wrist_motor"><motor ctrlrange="-5 5"/></default>
  </default>

  <worldbody>
    <body name="pelvis" pos="0 0 0.792">
      <freejoint/>
      <include file="g1_parts/legs.xml"/>
      <include file="g1_parts/upper_body.xml"/>
    </body>
  </worldbody>

  <include file="g1_parts/motors.xml"/>
</mujoco>
