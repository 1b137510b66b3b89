sources += files('caller_lines.c', 'command.c', 'difference.c', 'likeness.c', 'output.c')
