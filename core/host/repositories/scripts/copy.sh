# Copies a git folder while commands may be changing it. keeping.py sets these variables.
#   source  The git folder.
#   last    Its last copy, which may be missing.
#   new     The copy to make.

# The new copy has all the objects of the last, as they were, and takes no room for them.
share_objects() (
    cd "$last" 2>/dev/null || exit 0
    find . -type d -name objects -prune -exec cp -alf --parents -t "$new" {} +
)

copy() {
    cp -aTu --reflink=auto --remove-destination "$source" "$new"
}

mkdir "$new"
share_objects
copy || copy || copy  # It fails if a file goes meanwhile, as git's locks do.
share_objects
touch "$new"
