/* The files in src/output/page, which the build embeds: see tools/embed-page. */
#pragma once

extern const char page_markup[];
extern const char page_style[];
extern const char page_script[];
extern const char svg_style[];
extern const char svg_script[];
