# Usage: sh check.sh FORMAT
# Runs formats/FORMAT.sh on each of its examples.
status=0
while read -r number wanted; do
  got=$(sh "formats/$1.sh" "$number" </dev/null)
  if [ "$got" != "$wanted" ]; then
    echo "$number should give $wanted, not $got"
    status=1
  fi
done <"formats/$1.examples"
exit $status
