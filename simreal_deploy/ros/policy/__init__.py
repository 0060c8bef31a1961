"""The half of policy_node that runs the policy, and never calls ROS."""
