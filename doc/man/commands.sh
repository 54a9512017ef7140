# shellcheck shell=sh
# usage: commands.sh IOGATE PAGE
# Prints PAGE with the help of every subcommand in place of @COMMANDS@, so the two cannot differ.
set -eu
iogate=$1

# They follow the options, under one heading or several.
subcommands() {
  "$iogate" "$@" --help | sed -n '/^Options:/I,$ s/^  \([a-z][a-z-]*\).*/\1/p'
}

describe() {
  children=$(subcommands "$@")
  if [ -n "$children" ]; then
    for child in $children; do (describe "$@" "$child"); done
    return
  fi
  "$iogate" "$@" --help | sed -E 's/[\\*_]/\\&/g; s/ (TEXT|INT|FLOAT)\b/ \L\1/g; s/ REQUIRED//' | awk '
    NR == 1 { summary = $0; next }
    sub(/^Usage: /, "") { print "## " $0 "\n\n" summary "."; next }
    /--help/ || !/^  / { next }
    /^    / { sub(/^ +/, ""); print "\t" $0; next }
    { split(substr($0, 3), column, /   */); print "\n*" column[1] "*"
      if (column[2] != "") print "\t" column[2] }
    END { print "" }'
}

sed '/^@COMMANDS@$/,$d' "$2"
describe
sed '1,/^@COMMANDS@$/d' "$2"
