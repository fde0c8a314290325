# Turns pages of docs/ into Markdown that reads well in a terminal of 80 columns.

BEGIN {
  CODE_WIDTH = 73
  for (i = 1; i < ARGC; i++) {
    name = ARGV[i]
    sub(/.*\//, "", name)
    included[name] = 1
  }
}

# A link cannot be followed, so one that leaves this man page names its file.
function without_links(text,    done, link, target) {
  while (match(text, /\[[^]]+\]\([^):]+\)/)) {
    link = substr(text, RSTART + 1, RLENGTH - 2)
    done = done substr(text, 1, RSTART - 1)
    text = substr(text, RSTART + RLENGTH)
    target = link
    sub(/\]\(.*/, "", link)
    sub(/.*\]\(/, "", target)
    sub(/#.*/, "", target)
    done = done link (target == "" || target in included ? "" : " (`docs/" target "`)")
  }
  return done text
}

function cells_of(row, cells) {
  gsub(/^\| *| *\|$/, "", row)
  return split(row, cells, / *\| */)
}

# A table cannot wrap well, so each row becomes a term, with a line for each further cell.
function print_row(row,    cells, count, lead, i) {
  count = cells_of(row, cells)
  printf "%s", cells[1]
  lead = "\n: "
  for (i = 2; i <= count; i++) {
    if (cells[i] == "")
      continue
    printf "%s%s%s", lead, (columns > 2 ? "*" headings[i] "*: " : ""), cells[i]
    lead = "  \n  "
  }
  print "\n"
}

# Breaks at spaces. A command stays one command: it gets a backslash, and loses its comment.
function print_code(line,    is_command, comment, cut) {
  is_command = line ~ /^(\$ |\.\/|(cc|echo|export|mpirun|mpiexec|srun|docker|make|ssh) |ripstop [a-z]+ |[A-Z_]+=)/
  if (is_command && length(line) > CODE_WIDTH && match(line, / +# /)) {
    comment = substr(line, RSTART + RLENGTH)
    line = substr(line, 1, RSTART - 1)
    print "    # " comment
  }
  while (length(line) > CODE_WIDTH) {
    for (cut = CODE_WIDTH - 1; cut > 8 && substr(line, cut, 1) != " "; cut--)
      continue
    if (cut == 8)
      break
    print "    " substr(line, 1, cut - 1) (is_command ? " \\" : "")
    line = "    " substr(line, cut + 1)
  }
  print "    " line
}

FNR == 1 { print "" }
/^!\[/ { next }
/^```/ { fenced = !fenced; print ""; next }
fenced { print_code($0); next }
/^    / { print_code(substr($0, 5)); next }
/^\|[-|: ]+$/ { next }
/^\|/ && !columns { columns = cells_of($0, headings); next }
/^\|/ { print_row(without_links($0)); next }
{ columns = 0; print without_links($0) }
