<!-- A Unitree G1 with mode_machine 18, which has heavier limbs. 36.7 kg. -->
<mujoco model="g1_mode_18">
  <include file="g1_parts/scene.xml"/>

  <default>
    <default class="mass">
      <geom type="box" group="5" rgba="0 0 0 0"/>
      <default class="hip_yaw_mass"><geom mass="2.083"/></default>
      <default class="knee_mass"><geom mass="2.365"/></default>
      <default class="shoulder_yaw_mass"><geom mass="1.109"/></default>
      <default class="elbow_mass"><geom mass="0.906"/></default>
      <default class="wrist_pitch_mass"><geom mass="0.684"/></default>
    </default>
    <default class="hip_pitch_motor"><motor ctrlrange="-121 121"/></default>
    <default class="knee_motor"><motor ctrlrange="-121 121"/></default>
    <default class="yaw_motor"><motor ctrlrange="-77 77"/></default>
    <default class="ankle_motor"><motor ctrlrange="-35 35"/></default>
    <default class="waist_motor"><motor ctrlrange="-60 60"/></default>
    <default class="arm_motor"><motor ctrlrange="-25 25"/></default>
    <default class="wrist_motor"><motor ctrlrange="-13.4 13.4"/></default>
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
