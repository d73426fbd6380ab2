/** Adds one file that nothing reads. Unlike an empty patch, it makes the harness run the tests. */
export const NO_OP_PATCH = `diff --git a/.swetrial-no-op b/.swetrial-no-op
new file mode 100644
--- /dev/null
+++ b/.swetrial-no-op
@@ -0,0 +1 @@
+This file changes no behaviour.
`;
