"""The part of a capture that runs inside the user's script.

That is another Python, as old as 3.8 and without simreal_deploy, so this package is copied beside a
sitecustomize.py. It needs nothing but what the script itself imports.
"""
