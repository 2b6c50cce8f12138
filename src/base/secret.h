/* Keeping passwords and tokens out of records, messages and process listings. */
#ifndef VB_BASE_SECRET_H
#define VB_BASE_SECRET_H

/* A copy with *** for the password of every URL, and for the value of every password=, token=,
 * secret= or api_key=, also when written as YAML. NULL gives NULL. Release with g_free. */
char *vb_without_secrets(const char *text);

/* The same, in place, so never longer than it was. */
void vb_erase_secrets(char *text);

#endif
