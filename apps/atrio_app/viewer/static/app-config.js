/** @file OHIF's settings: stock OHIF at /viewer, and Atrio's mode elsewhere. */

// OHIF's own page sets these two in inline scripts, which our security policy forbids.
window.PUBLIC_URL = "/";
window.browserImportFunction = (url) => import(url);

window.config = async () => {
  const stock = {
    routerBasename: "/",
    extensions: [],
    modes: [],
    customizationService: {},
    showStudyList: false,
    maxNumberOfWebWorkers: 2,
    showCPUFallbackMessage: false,
    showWarningMessageForCrossOrigin: false,
    defaultDataSourceName: "archive",
    dataSources: [
      {
        namespace: "@ohif/extension-default.dataSourcesModule.dicomweb",
        sourceName: "archive",
        configuration: {
          name: "archive",
          qidoRoot: "/dicom-web",
          wadoRoot: "/dicom-web",
          qidoSupportsIncludeField: true,
          imageRendering: "wadors",
          thumbnailRendering: "wadors",
          enableStudyLazyLoad: true,
          omitQuotationForMultipartRequest: true,
        },
      },
    ],
  };
  if (location.pathname === "/viewer") return stock;
  const { reviewConfig } = await import("/static/review/mode.js");
  return reviewConfig(stock);
};
