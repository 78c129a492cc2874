"""Keeps a folder of the gateway's and its copy in a pod alike. The gateway's is the truth."""
