sources += files('folded.c', 'svg.c')

# What makes the picture interactive, embedded as the strings that svg.c declares.
foreach name, input : {'svg_style': 'svg.css', 'svg_script': 'svg.js'}
  generated += custom_target(name, input: input, output: name + '.c', capture: true,
                             command: [embed_page, name, '@INPUT@'])
endforeach
