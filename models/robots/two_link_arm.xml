<mujoco model="two_link_arm">
  <!-- An imaginary arm that swings in a vertical plane, for trying the package out. -->
  <compiler angle="radian"/>
  <option timestep="0.002"/>
  <default>
    <joint axis="0 1 0" range="-2.5 2.5" armature="0.01" damping="0.02"/>
    <geom type="capsule" size="0.02" contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <light pos="0 -1 2"/>
    <body name="base_link" pos="0 0 0.8">
      <geom type="box" size="0.05 0.05 0.03" mass="1"/>
      <body name="upper_arm">
        <joint name="shoulder"/>
        <geom fromto="0 0 0 0.3 0 0" mass="0.6"/>
        <body name="forearm" pos="0.3 0 0">
          <joint name="elbow"/>
          <geom fromto="0 0 0 0.25 0 0" mass="0.3"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="shoulder" ctrlrange="-12 12"/>
    <motor joint="elbow" ctrlrange="-6 6"/>
  </actuator>
</mujoco>
