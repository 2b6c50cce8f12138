#ifndef VB_REPORT_SVG_H
#define VB_REPORT_SVG_H

#include "report/charts.h"

/* Appends one panel of a view as an <svg> element, which page.css colours: lines, or bars if all
 * its cases have the same x. Appends nothing, and is false, if none of them has a value. */
bool vb_svg_panel(GString *out, const struct vb_chart *chart, const struct vb_view *view,
                  const struct vb_quantity *y);

/* Appends the attributes that tie an element to series `number` of its view, and colour it. */
void vb_svg_series_attributes(GString *out, const struct vb_view *view, size_t number);

#endif
