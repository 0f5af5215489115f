<?xml version="1.0"?>
<!-- An invented seven-joint arm with a reach of 0.96 m from the shoulder. Each link is a solid cylinder. -->
<robot name="seven_joint">
  <link name="base"/>

  <joint name="base_yaw" type="revolute">
    <parent link="base"/>
    <child link="shoulder"/>
    <origin xyz="0 0 0.15"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" effort="120" velocity="2.5"/>
    <dynamics damping="0.6"/>
  </joint>
  <link name="shoulder">
    <inertial>
      <origin xyz="0 0 0.08"/>
      <mass value="4.0"/>
      <inertia ixx="0.0134" iyy="0.0134" izz="0.0098" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>

  <joint name="shoulder_pitch" type="revolute">
    <parent link="shoulder"/>
    <child link="upper_arm"/>
    <origin xyz="0 0 0.16"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.0" upper="2.0" effort="120" velocity="2.5"/>
    <dynamics damping="0.6"/>
  </joint>
  <link name="upper_arm">
    <inertial>
      <origin xyz="0 0 0.1"/>
      <mass value="3.5"/>
      <inertia ixx="0.0148" iyy="0.0148" izz="0.0063" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>

  <joint name="arm_roll" type="revolute">
    <parent link="upper_arm"/>
    <child link="elbow"/>
    <origin xyz="0 0 0.2"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" effort="60" velocity="2.5"/>
    <dynamics damping="0.3"/>
  </joint>
  <link name="elbow">
    <inertial>
      <origin xyz="0 0 0.1"/>
      <mass value="3.0"/>
      <inertia ixx="0.0123" iyy="0.0123" izz="0.00454" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>

  <joint name="elbow_pitch" type="revolute">
    <parent link="elbow"/>
    <child link="forearm"/>
    <origin xyz="0 0 0.2"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.4" upper="2.4" effort="60" velocity="2.5"/>
    <dynamics damping="0.3"/>
  </joint>
  <link name="forearm">
    <inertial>
      <origin xyz="0 0 0.09"/>
      <mass value="2.2"/>
      <inertia ixx="0.00731" iyy="0.00731" izz="0.00275" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>

  <joint name="forearm_roll" type="revolute">
    <parent link="forearm"/>
    <child link="wrist"/>
    <origin xyz="0 0 0.18"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" effort="20" velocity="3.0"/>
    <dynamics damping="0.1"/>
  </joint>
  <link name="wrist">
    <inertial>
      <origin xyz="0 0 0.09"/>
      <mass value="1.6"/>
      <inertia ixx="0.00513" iyy="0.00513" izz="0.00162" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>

  <joint name="wrist_pitch" type="revolute">
    <parent link="wrist"/>
    <child link="hand"/>
    <origin xyz="0 0 0.18"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.0" upper="2.0" effort="20" velocity="3.0"/>
    <dynamics damping="0.1"/>
  </joint>
  <link name="hand">
    <inertial>
      <origin xyz="0 0 0.04"/>
      <mass value="1.0"/>
      <inertia ixx="0.000933" iyy="0.000933" izz="0.0008" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>

  <joint name="tool_roll" type="revolute">
    <parent link="hand"/>
    <child link="flange"/>
    <origin xyz="0 0 0.08"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.0" upper="3.0" effort="10" velocity="3.0"/>
    <dynamics damping="0.05"/>
  </joint>
  <link name="flange">
    <inertial>
      <origin xyz="0 0 0.03"/>
      <mass value="0.8"/>
      <inertia ixx="0.00074" iyy="0.00074" izz="0.001" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>

  <joint name="tool_mount" type="fixed">
    <parent link="flange"/>
    <child link="tool"/>
    <origin xyz="0 0 0.12"/>
  </joint>
  <link name="tool"/>
</robot>
