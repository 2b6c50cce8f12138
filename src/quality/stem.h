/* Porter's stemmer with NLTK's changes to it, which LoCoMo's F1 uses. Snowball's differs. */
#ifndef VB_QUALITY_STEM_H
#define VB_QUALITY_STEM_H

/* `text` is one word of UTF-8 in lower case. Release with g_free. */
char *vb_stem(const char *text);

#endif
