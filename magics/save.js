// Never displayed. JupyterLab and Notebook 7 run this as soon as the kernel makes the widget.
export default {
  initialize({ model }) {
    // Not awaited: saving may open a dialog, and the kernel watches the file anyway.
    model.widget_manager?.context?.save?.();
  },
};
