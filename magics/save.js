// Never displayed. JupyterLab and Notebook 7 run this as soon as the kernel makes the widget.
export default {
  initialize({ model }) {
    const context = model.widget_manager?.context;
    if (!context?.save) return;
    // Not awaited: saving may open a dialog, and the kernel watches the file anyway.
    // A save that overlaps the last one would take its file for someone else's change.
    const save = () => context.save();
    context.nbpipesSaving = Promise.resolve(context.nbpipesSaving).then(save, save);
  },
};
